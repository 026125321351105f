// Builds, serialises, parses and sorts records: JavaScript, built-ins and the garbage collector.
const order = (id) => ({ id, customer: `c${(id * 7919) % 1000}`, cents: (id * 104729) % 50000 });

function totals(orders) {
  const sums = new Map();
  for (const { customer, cents } of orders) sums.set(customer, (sums.get(customer) ?? 0) + cents);
  return [...sums].sort((a, b) => b[1] - a[1]);
}

let best;
for (let round = 0; round < 150; round++) {
  const orders = Array.from({ length: 20000 }, (_, i) => order(i + round));
  best = totals(JSON.parse(JSON.stringify(orders)))[0];
}
console.log(best);
