// build: -O1 -shared -fPIC
/* Loaded with ctypes. Its PyInit_ function is what makes it an extension module. */

__attribute__((noinline)) void native_leaf(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

int native_function(void)
{
    native_leaf();
    native_leaf();
    return 0;
}

void *PyInit_extension(void)
{
    return 0;
}
