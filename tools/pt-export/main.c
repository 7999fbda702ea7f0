/* pt-export: writes another tool's format. */
#include "export.h"

int main(int argc, char **argv)
{
    struct export_options options;
    export_options_parse(&options, argc, argv);
    enum tool_status status = export_run(&options);
    selection_deinit(&options.profile.selection);
    return (int)status;
}
