def inner
  i = 0
  i += 1 while i < 100_000
end

def outer
  until_then = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.2
  inner while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < until_then
end

def rest
  sleep 0.2
end

Thread.new { outer }.join
rest
