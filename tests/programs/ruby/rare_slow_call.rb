# Six requests of many are slow in lookup. Prints the nanoseconds of each long call of handle.
def lookup(steps)
  steps -= 1 while steps > 0
end

def handle(steps)
  lookup(steps)
end

120_000.times do |i|
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  handle(i % 20_000 == 15_000 ? 500_000 : 1)
  took = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
  puts "handle #{took}" if took >= 250_000
end
