# Each method prints its name and how long it was off the processor.
require "socket"

HOLD = 0.1
TABLE_LOCK = Mutex.new
STARTED = Queue.new
LISTENER = TCPServer.new("127.0.0.1", 0)

def now(clock = Process::CLOCK_MONOTONIC) = Process.clock_gettime(clock, :nanosecond)
def off_cpu = now - now(Process::CLOCK_THREAD_CPUTIME_ID)

def rebuild_table
  TABLE_LOCK.lock
  STARTED << true
  sleep HOLD
  TABLE_LOCK.unlock
end

def look_up = TABLE_LOCK.synchronize { nil }

def serve
  STARTED << true
  sleep HOLD
  LISTENER.accept.write("hello")
end

def ask_server = TCPSocket.open("127.0.0.1", LISTENER.addr[1]).read(5)

def hog
  STARTED << true
  "x".match?(/y/) until $starved
end

def starve
  3.times { Thread.pass }
  $starved = true
end

def nap = sleep(HOLD)
def join_job = Thread.new { sleep HOLD }.join

def wait_for_work
  jobs = Queue.new
  Thread.new { sleep HOLD; jobs << 1 }
  jobs.pop
end

def touch_pages
  PAGES.each { _1.get_value(:U8, 0) }
end

def spin
  steps = 0
  steps += 1 while steps < 8_000_000
end

def clock(waiter, other = nil)
  thread = other && Thread.new { send(other) }
  STARTED.pop if other
  before = off_cpu
  send(waiter)
  puts "Object##{waiter} #{off_cpu - before}"
  thread&.join
end

if ARGV.any?
  Warning[:experimental] = false
  PAGES = Dir["pages/*"].map { |name| File.open(name) { IO::Buffer.map(_1, nil, 0, IO::Buffer::READONLY) } }
  clock(:touch_pages)
  clock(:spin)
  exit
end
clock(:look_up, :rebuild_table)
clock(:ask_server, :serve)
clock(:starve, :hog)
clock(:nap)
clock(:join_job)
clock(:wait_for_work)
puts "port #{LISTENER.addr[1]}"
