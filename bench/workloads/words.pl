# Hashes, sorting, regular expressions and sprintf: the interpreter's small C functions.
my (%count, $total);
for my $i (1 .. 500_000) {
    my $word = sprintf "%x-%s", $i * 2654435761 % 100003, substr "abcdefgh", $i % 5, 3;
    $count{$1}++ if $word =~ /^(\w+)-[a-d]/;
}
$total += length for sort { $count{$a} <=> $count{$b} or $a cmp $b } keys %count;
print "$total\n";
