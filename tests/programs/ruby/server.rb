$stdout.sync = true
def step = 1
def tick = sleep(0.002)

def serve(requests, answers)
  while requests.pop
    10.times { tick }
    answers << true
  end
end

requests, answers = Queue.new, Queue.new
Thread.new { serve(requests, answers) }
sleep 0.01 until requests.num_waiting == 1
puts "ready"
while $stdin.gets == "work\n"
  2000.times { step }
  requests << true
  answers.pop
  # The first of each pair is the number of active hooks.
  puts TracePoint.stat.values.sum(&:first)
end
puts "spinning"
step while true
