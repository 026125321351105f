(* Raises many exceptions, collects garbage, and overflows its stack on purpose. *)
let rec depth n = if n = 0 then 0 else 1 + depth (n - 1)
let find n = try List.assoc n [ (1, 1) ] with Not_found -> 0

let () =
  print_int (List.fold_left ( + ) 0 (List.init 300_000 find));
  print_endline (try string_of_int (depth max_int) with Stack_overflow -> " overflow")
