// build: -shared -fPIC -D_GNU_SOURCE
/* Preloaded, it makes Ruby look like one of the future to whoever looks up its version. */
#include <dlfcn.h>
#include <string.h>

void *dlsym(void *handle, const char *name)
{
    static int version[] = {9, 7, 0};
    typeof(dlsym) *next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return strcmp(name, "ruby_api_version") ? next(handle, name) : version;
}
