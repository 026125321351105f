# Everyday work that had no part in the calibration's design.
require "erb"
require "ipaddr"
require "shellwords"
require "uri"

class Tree
  attr_reader :key, :left, :right

  def initialize(key) = @key = key
  def height = 1 + [left&.height || 0, right&.height || 0].max

  def insert(other)
    return (left ? left.insert(other) : @left = Tree.new(other)) if other < key

    right ? right.insert(other) : @right = Tree.new(other)
  end
end

def trees = 40_000.times.with_object(Tree.new(5000)) { |i, tree| tree.insert(i * 7919 % 40_009) }.height
def addresses = 6000.times { |i| URI("//#{IPAddr.new(i, Socket::AF_INET)}/a?b=#{i}").host }
def splitting = 8000.times { |i| "cp -r 'a b' c#{i} \"d e\"".shellsplit.shelljoin }
def pages = 1500.times { |i| ERB.new("<% 9.times do |j| %><%= i + j %><% end %>").result(binding) }
def grouping = (1..250_000).group_by { |i| i.gcd(30) }.transform_values { |all| all.sum(&:pred) }
