# A fiber gathers no time while it is suspended, and an abandoned one leaves nothing to the next.
def waiter = Fiber.yield
def idle = sleep(0.2)
def abandoned = Fiber.yield
def leaf = sleep(0.00001)
def fresh = leaf

fiber = Fiber.new { waiter }
fiber.resume
idle
fiber.resume

5.times do
  20.times { Fiber.new { abandoned }.resume }
  GC.start
  20.times { Fiber.new { fresh }.resume }
end
