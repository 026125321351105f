PASSWORD = "HIDDEN constant"

module Shop
  KEY = "HIDDEN in a module"

  class Till
    attr_reader :total
    TOKEN = "HIDDEN in a class"

    def <<(price) # SHOWN
      @total = price # SHOWN
    end

    def unused
      "HIDDEN in a method that never runs"
    end

    define_method(:open) do
      "SHOWN"
    end
    def short = "SHOWN as well"
    LAST = "HIDDEN after a method"
  end
end

1.times do
  till = Shop::Till.new
  till << "HIDDEN in a block at the top level"
  [till.total, till.open, till.short]
end
