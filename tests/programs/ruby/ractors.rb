# Ractors run in parallel and wait often, so from Ruby 3.3 they move between system threads.
Warning[:experimental] = false
Token = Class.new
def leaf = Token.new
def outer = 50.times { inner }
def finish(ractor) = ractor.respond_to?(:take) ? ractor.take : ractor.join

def inner
  sleep 0.0005
  200.times { leaf }
end

# The program's own hooks go on working.
compiled = 0
TracePoint.new(:script_compiled, :class) { compiled += 1 }.enable
ractors = Array.new(3) { Ractor.new { [Ractor.new { outer }].each { outer; finish(_1) }.size } }
sleep 0.005
eval "class Later; end"
outer
ractors.each { finish(_1) }
puts compiled
