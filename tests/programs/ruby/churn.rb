# Classes die and move, and their addresses are used again.
require "weakref"

def visit(number)
  klass = Class.new
  klass.class_eval("def name_#{number % 3} = 1", "made_#{number % 3}.rb")
  klass.new.send("name_#{number % 3}")
  object = Object.new
  def object.own = 2
  object.own
  WeakRef.new(object)
end

references = Array.new(300) do |number|
  GC.start if number % 30 == 0
  GC.compact if number % 100 == 0
  visit(number)
end
GC.start
puts references.count(&:weakref_alive?) < 30 ? "collected" : "kept alive"
