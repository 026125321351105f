# Uses every operator that Ruby can run in place, with its own classes and with others.
class Pair
  attr_reader :left

  def initialize(left) = @left = left
  def +(other) = Pair.new(left + other.left)
end

def compute(i)
  array, hash, text = [1, 2], { 1 => 2 }, +"abc"
  [i + 1, i - 1, i * 2, i / 2, i % 2, i == 1, i != 1, i < 1, i <= 1, i > 1, i >= 1, i & 1, i | 1,
   i[0], i.succ, !i, i.nil?, nil.nil?, 2**70 + i]
  f = i.to_f
  [f + 1.0, f - 1.0, f * 2.0, f / 2.0, f % 2.0, f == 1.0, f < 1.0, f <= 1.0, f > 1.0, f >= 1.0]
  [text + text, text == text, text << "d", text =~ /b/, /b/ =~ text, text.length, text.size,
   text.empty?, text.succ, text[0], text * 2, :a == :b, Pair == String, self == self]
  [array + array, array << 3, array[0], array[0] = 1, array.length, array.size, array.empty?,
   array - array, array == array, array & array]
  [hash[1], hash[1] = 3, hash.length, hash.size, hash.empty?]
  Pair.new(1) + Pair.new(2)
end

def seen_by_own_hook
  seen = []
  yield ->(name) { seen << name }
  p seen.count(:%), seen.count(:<=)
end

100.times { |i| compute(i) }
seen_by_own_hook { |see| TracePoint.new(:c_call) { see[_1.method_id] }.enable { 3.times { |i| compute(i) } } }
100.times { |i| compute(i) }
seen_by_own_hook do |see|
  set_trace_func(proc { |event, _, _, name| see[name] if event == "c-call" })
  3.times { |i| compute(i) }
  set_trace_func(nil)
end
