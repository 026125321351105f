# Prints what a program can see of its surroundings.
require "coverage"
require "digest"

def target = caller(0)

p target
p Digest::MD5.hexdigest([Object.constants, global_variables, $LOADED_FEATURES].map(&:sort).inspect)
p Thread.list.size, TOPLEVEL_BINDING.local_variables, $!
p ENV.keys.grep(/CALLTIME|RUBY|LD_/).sort

events = []
TracePoint.new(:call, :c_call, :return) { |t| events << [t.event, t.method_id] }.enable { target }
p events

File.write("covered.rb", "def covered = 1\n3.times do\n  covered\nend\n")
Coverage.start
load "./covered.rb"
p Coverage.result.values
