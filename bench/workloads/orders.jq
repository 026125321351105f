# Builds records, writes and reads them as JSON, and groups them.
[range(60000) | {id: ., customer: "c\(. * 7919 % 997)", items: [range(. % 5) | {price: (. * 3 + 1)}]}]
| tojson | fromjson
| group_by(.customer)
| map({customer: .[0].customer, total: (map(.items[].price) | add)})
| max_by(.total)
