/* mapper COUNT: maps its own file COUNT times, and runs `spin` in each mapping. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for the start of the file */
extern const char __ehdr_start[];

__attribute__((noinline, aligned(128))) static void spin(void)
{
    for (volatile uint32_t i = 0; i < 20000; i++)
        continue;
}

int main(int argc, char **argv)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (uintptr_t)spin - (uintptr_t)__ehdr_start;
    const int fd = open("/proc/self/exe", O_RDONLY);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        char *code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)(offset / page * page));
        if (code == MAP_FAILED)
            return EXIT_FAILURE;
        ((void (*)(void))(code + offset % page))();
    }
    return EXIT_SUCCESS;
}
