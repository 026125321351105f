def func_c
  print "Function C\n"
  sleep 0.1
end

def func_b
  print "Function B\n"
  sleep 0.1
  func_c
end

def func_a
  print "Function A\n"
  sleep 0.1
  func_b
end

start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
func_a
puts Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
