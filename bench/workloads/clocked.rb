# Loads a file and prints its own process id. Then it calls each method that its input names, and
# prints the call's CPU time in nanoseconds.
def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

load ARGV.fetch(0)
$stdout.sync = true
puts Process.pid
$stdin.each_line(chomp: true) do |name|
  start = clock
  send(name)
  puts clock - start
end
