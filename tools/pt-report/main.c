/* pt-report: aggregates samples and flow for a person. */
#include "report.h"

int main(int argc, char **argv)
{
    struct report_options options;
    report_options_parse(&options, argc, argv);
    enum tool_status status = report_run(&options);
    report_options_deinit(&options);
    return (int)status;
}
