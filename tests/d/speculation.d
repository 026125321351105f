#pragma D option nspec=2

BEGIN { kept = speculation(); lost = speculation(); }
BEGIN { speculate(kept); printf("kept, first\n"); }
BEGIN { speculate(lost); printf("lost\n"); }
BEGIN { speculate(0); printf("nowhere\n"); }
BEGIN { speculate(kept); printf("kept, second\n"); }
BEGIN { printf("direct\n"); }
BEGIN { discard(lost); }
BEGIN { commit(kept); }
BEGIN { again = speculation(); }
BEGIN { commit(again); }
BEGIN { printf("%d %d %d\n", kept, lost, again); exit(0); }
/* expect:
direct
kept, first
kept, second
1 2 1
*/
