BEGIN
{
    @signs = quantize(-3, -1); @signs = quantize(0, 3);
    @negative = quantize(1, -2);
    @zero = quantize(9, 0);
    @linear = lquantize(-1, 0, 25, 10); @linear = lquantize(20, 0, 25, 10, 2);
    @log = llquantize(0, 2, 1, 2, 4); @log = llquantize(7, 2, 1, 2, 4);
    exit(0);
}
/* expect:


           value  ------------- Distribution ------------- count
              -4                     |                     0
              -2                @@@@@|                     -1
              -1                     |                     0
               0                     |@@@@@@@@@@@@@@@      3
               1                     |                     0


           value  ------------- Distribution ------------- count
               0                                         | 0
               1 @@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@| -2
               2                                         | 0


           value  ------------- Distribution ------------- count
              -1 |                                         0
               0 |                                         0
               1 |                                         0


           value  ------------- Distribution ------------- count
             < 0 |@@@@@@@@@@@@@                            1
               0 |                                         0
              10 |                                         0
           >= 20 |@@@@@@@@@@@@@@@@@@@@@@@@@@@              2


           value  ------------- Distribution ------------- count
             < 2 |@@@@@@@@@@@@@@@@@@@@                     1
               2 |                                         0
               3 |                                         0
               4 |                                         0
               6 |@@@@@@@@@@@@@@@@@@@@                     1
            >= 8 |                                         0
*/
