/* Every report of pt-report, on any bytes as its recording. */
#include "pt-report/report.h"
#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const views[][2] = {
        {"--stats", "--time=110ns,130ns"},
        {"-stid,sym,trace,ptr", "--format=json"},
        {"-ssrcline", "--weight=weight"},
        {"-b", "--time=110ns,130ns"},
        {"-g", "--inline"},
        {"-gcallee", "-sdso"},
        {"--children", "--symbol=work"},
        {"--annotate=work", "--format=text"},
        {"--latency", "--symbol=work"},
        {"--format=text", "--percent-limit=1"},
    };
    int fd = memfd_create("recording", 0);
    if (fd < 0 || !file_write(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        char *argv[] = {"pt-report", "-o/dev/null", (char *)views[i][0], (char *)views[i][1], path, NULL};
        struct report_options options;
        report_options_parse(&options, COUNT_OF(argv) - 1, argv);
        report_run(&options);
        report_options_deinit(&options);
    }
    close(fd);
    return 0;
}
