# expect: Greeting#greet 3
# expect: Greeting.greet 1
# expect: Tools.helper 2
# expect: Outer::Inner#north 2
# expect: Outer::Inner#south 3
# expect: Outer::Inner#size 4
# expect: Outer::Inner#plain 2
# expect: Outer::Inner.plain 1
# expect: Loud#plain 2
# expect: #<Outer::Inner>.own 1
# expect: #<Class>#nameless 1
# expect: Outer::Inner#größe 1
# expect: Object#twice 3
module Greeting
  def greet = 1
  def self.greet = 2
end

module Tools
  module_function def helper = 3
end

module Loud
  def plain = super
end

module Outer
  class Inner
    include Greeting
    prepend Loud
    attr_reader :size

    %i[north south].each { |name| define_method(name) { name } }
    def plain = 4
    def self.plain = 5
    def größe = 6
  end
end

inner = Outer::Inner.new
def inner.own = 7
3.times { inner.greet }
2.times { [Tools.helper, inner.north, inner.plain] }
3.times { inner.south }
4.times { inner.size }
p [Greeting.greet, Outer::Inner.plain, inner.own, inner.größe]
p Class.new { def nameless = 8 }.new.nameless

def twice = 1
twice
def twice = 2
twice
twice
