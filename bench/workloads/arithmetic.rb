sum = i = 0
(sum = (sum + i * 3) & 1023; i += 1) while i < 20_000_000
puts sum
