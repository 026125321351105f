# Methods whose events would cost more than their work.
def arithmetic
  sum = i = 0
  (sum = (sum + i * 3) & 1023; i += 1) while i < 3_000_000
end

def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
def recursion = fib(29)
def strings = 300_000.times { |i| "a#{i}".upcase }
VALUES = Array.new(300_000) { |i| i * 7919 % 100_003 }
def sorting = 3.times { VALUES.sort }
