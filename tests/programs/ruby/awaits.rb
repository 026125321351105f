# Prints the nanoseconds that all calls of `handle` and of `slow` took, by its own clock.
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

class Scheduler
  def initialize = @sleepers = []
  def fiber(&block) = Fiber.new(blocking: false, &block).tap(&:resume)
  def block(*) = raise(NotImplementedError)
  alias unblock block
  alias io_wait block

  def kernel_sleep(seconds)
    @sleepers << [now + seconds * 1e9, Fiber.current]
    Fiber.yield
  end

  def run
    until @sleepers.empty?
      due, fiber = @sleepers.sort_by!(&:first).shift
      sleep [(due - now) / 1e9, 0].max
      fiber.resume
    end
  end
end

TOOK = [0, 0]

def timing(index)
  start = now
  yield
  TOOK[index] += now - start
end

def quick = sleep(0)
def slow = timing(1) { sleep 0.1 }
def handle = timing(0) { quick; slow }

Fiber.set_scheduler(scheduler = Scheduler.new)
2.times do
  20.times { Fiber.schedule { handle } }
  scheduler.run
end
puts TOOK.join(" ")
