# Two threads deadlock, and the main thread waits in the way that the argument names.
$stdout.sync = true
def forwards(left, right, held) = take(left, right, held)
def backwards(left, right, held) = take(right, left, held)

def take(first, second, held)
  first.lock
  held << true
  Thread.pass until second.locked?
  second.lock
end

def supervise
  arguments = Mutex.new, Mutex.new, Queue.new
  threads = [Thread.new { forwards(*arguments) }, Thread.new { backwards(*arguments) }]
  Thread.new { sleep 1000 } # Or Ruby would report the deadlock.
  sleep 0.01 until threads.all?(&:stop?)
  puts "ready"
  case ARGV[0]
  when "sleep" then sleep 1000
  when "join" then threads[0].join
  when "read" then $stdin.gets
  when "pop" then Queue.new.pop
  when "condition" then Mutex.new.then { |m| m.synchronize { ConditionVariable.new.wait(m) } }
  end
end

supervise
