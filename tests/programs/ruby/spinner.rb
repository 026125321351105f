def crunch
  i = 0
  i += 1 while i < 500_000 # hot
  i
end

Thread.new { loop { crunch; sleep 0.001 } }.name = "a spinner whose name is longer than the kernel's"
puts "ready"
$stdout.flush
$stdin.read
