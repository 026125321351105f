class Point; end

def make = 1000.times { Point.new }
def collect = 5.times { GC.start }
def litter = 200_000.times { "x" * 50 }

make
collect
litter
puts GC.count
