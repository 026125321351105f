# Every way out of a method closes its call: `after` is called only by `driver`.
# expect: Object#raiser 10
# expect: Object#thrower 10
# expect: Object#breaker 10
# expect: Object#defined_raiser 10
# expect: Object#after 61
# expect: Object#worker 4
# expect: Object#work 4000
def raiser = [1].each { raise ArgumentError }
def thrower = [1].each { throw :out }
def breaker = yield
def returner = [1].each { return }
def bottomless = bottomless
Object.define_method(:defined_raiser) { raise ArgumentError }
def after = sleep(0.00001)
def work = 1
def worker = 1000.times { work; Thread.pass }

def attempt
  yield
rescue ArgumentError, SystemStackError
  nil
end

def driver
  round = 0
  while (round += 1) <= 10
    attempt { raiser }
    after
    catch(:out) { thrower }
    after
    breaker { break }
    after
    returner
    after
    attempt { defined_raiser }
    after
    attempt { Integer("x") }
    after
  end
  attempt { bottomless }
  after
end

driver
Array.new(4) { Thread.new { worker } }.each(&:join)
Thread.new { sleep }.tap { Thread.pass }.kill.join
puts "done"
