# A Sinatra application with one slow route.
require "sinatra/base"

class Shop < Sinatra::Base
  get "/quick" do
    "well"
  end

  get "/slow" do
    total = i = 0
    total += (i += 1) % 7 while i < 600_000 # slow
    total.to_s
  end
end

run Shop
