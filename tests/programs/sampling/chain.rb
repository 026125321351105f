class Job
  def inner
    i = 0
    i += 1 while i < 100_000
  end

  def self.outer
    deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.2
    new.inner while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
  end
end

def rest
  sleep 0.2
end

Thread.new { Job.outer }.join
rest
