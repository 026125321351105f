# Prints the CPU time of each marked line, by its own clock.
def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

def work(text, i = 0)
  marks = [clock]
  i += 1 while i < 10_000_000 # first
  marks << clock
  i += 1 while i < 40_000_000 # second
  marks << clock
  30.times { text.tr("a-y", "b-z") } # third
  marks << clock
  puts marks.each_cons(2).map { |before, after| after - before }.join(" ")
end

Thread.new { work("calltime" * 500_000) }.join
