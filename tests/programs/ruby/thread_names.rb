def work(ready, done, new_name = nil)
  Thread.current.name = new_name if new_name
  ready << true
  done.pop
end

ready, done = Queue.new, Queue.new
threads = [nil, "renamed by itself, café", nil].map { |name| Thread.new { work(ready, done, name) } }
threads[0].name = "a name that is longer than the kernel's"
3.times { ready.pop }
threads[2].name = "renamed by another thread"
2.times { done << true }
sleep 0.01
