# It prints "done", also on Ruby 3.1 under: calltime dtrace -Zqn 'ruby$target:::gc-begin { @ = count(); }' -c 'ruby FILE'
Warning[:experimental] = false
Array.new(20) { Ractor.new { 200_000.times { "a" * 100 }; GC.start } }
  .each { |ractor| ractor.respond_to?(:take) ? ractor.take : ractor.join }
puts "done"
