#pragma D option encoding=ascii

BEGIN
{
    @sold["tea"] = sum(30);
    @sold["rum"] = sum(10);
    @size[1] = quantize(2, 3);
    @size[1] = quantize(4, 1);
    @size[2] = quantize(16, -1);
    @line = lquantize(1, 0, 3);

    setopt("agghist");
    setopt("aggpack");
    printa(@sold);
    printa(@size);
    printa(@line);
    setopt("aggzoom");
    printa(@sold);
    setopt("encoding", "utf8");
    printa(@size);
    printa(@sold);
    exit(0);
}

/* expect:


              key  ------------- Distribution ------------- count
              rum |@@@@@@@@@@                               10
              tea |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@           30


      key  min .------. max  | count
        2    1 :    V : 32   | -1
        1    1 : xx   : 32   | 4


     min .-----. max      | count
     < 0 :  X  : >= 3     | 1


              key  ------------- Distribution ------------- count
              rum |@@@@@@@@@@@@@                            10
              tea |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@  30


      key  min .------. max  | count
        2    1 :    V : 32   | -1
        1    1 : █▃   : 32   | 4


              key  ------------- Distribution ------------- count
              rum |████████████▉                            10
              tea |██████████████████████████████████████▋  30
*/
