class Shop
  def self.open = new

  def sell
    raise IOError
  rescue IOError
    "sold".upcase
  end
end

Shop.open.sell
100.times { Shop.new }
GC.start
