# Procedures, lists, dictionaries and strings.
proc collatz {n} {
    for {set steps 0} {$n != 1} {incr steps} {
        set n [expr {$n % 2 ? 3 * $n + 1 : $n / 2}]
    }
    return $steps
}

for {set i 1} {$i <= 60000} {incr i} {
    set word [string map {0 a 1 e 2 i 3 o 4 u} [format %x [expr {$i * 7919}]]]
    dict lappend groups [string range $word 0 1] [list $word [collatz [expr {$i % 200 + 1}]]]
}
set total 0
dict for {prefix members} $groups {
    foreach member [lsort -index 0 $members] {
        incr total [regexp -all {[aeiou]} [lindex $member 0]]
    }
}
puts $total
