// Runs a loop that it has made itself, and names it in a perf map or in a jitdump file.
// build: -O1
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static void write_dump(const char *path, void *code)
{
    struct {
        uint32_t header[10], kind, size;
        uint64_t time, ids, vma, address, bytes, index;
        char name[16], code[16];
    } dump = {{0x4a695444, 1, 40, 62}, 0,  88, 0,          0, (uint64_t)code,
              (uint64_t)code,          16, 0,  "made loop"};
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (write(fd, &dump, sizeof dump) > 0)
        (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

int main(int argc __attribute__((unused)), char **argv)
{
    char path[64];
    int is_map = !strcmp(argv[1], "map");
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    sprintf(path, is_map ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    if (is_map)
        dprintf(creat(path, 0600), "%lx 20 replaced\n%lx 10 made loop\n", (long)code, (long)code);
    else if (!strcmp(argv[1], "dump"))
        write_dump(path, code);
    while (clock() < CLOCKS_PER_SEC / 5)
        ((void (*)(long))code)(1000000);
    unlink(path);
}
