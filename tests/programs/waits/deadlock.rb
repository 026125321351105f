# Three threads in a cycle: through Mutex#synchronize, Mutex#lock and a Monitor.
require "monitor"

ACCOUNTS = Mutex.new
LEDGER = Mutex.new
JOURNAL = Monitor.new
HOLDING = Queue.new
GO = Queue.new

def meet
  HOLDING << true
  GO.pop
end

def transfer = ACCOUNTS.synchronize { meet; LEDGER.lock }
def audit = (LEDGER.lock; meet; JOURNAL.synchronize {})
def archive = (JOURNAL.enter; meet; ACCOUNTS.synchronize {})

%i[transfer audit archive].each { |job| Thread.new { send(job) } }
3.times { HOLDING.pop }
GO.close
puts "ready"
$stdout.flush
$stdin.read(1)
