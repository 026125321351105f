// build: -O1 -shared -fPIC
#include <stdint.h>

extern uintptr_t rb_cObject;
void rb_define_method(uintptr_t klass, const char *name, uintptr_t (*method)(uintptr_t), int arity);

__attribute__((noinline)) void native_leaf(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

uintptr_t native_method(uintptr_t self)
{
    native_leaf();
    native_leaf();
    return self;
}

void Init_extension(void)
{
    rb_define_method(rb_cObject, "crunch", native_method, 0);
}
