$stdout.sync = true
def tick = sleep(0.002)
def serve = loop { tick }

Thread.new { serve }
puts "ready"
while $stdin.gets
  sleep 0.01
  2000.times { 1.itself }
  # The first of each pair is the number of active hooks.
  puts TracePoint.stat.values.sum(&:first)
end
