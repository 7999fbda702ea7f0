#include "export.h"

#include <stdarg.h>
#include <stdio.h>

void export_refuse(struct exporter *exporter, const char *format, ...)
{
    struct err err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err.text, sizeof err.text, format, arguments);
    va_end(arguments);
    err_prefix(&err, "cannot write %s", exporter->options->format->name);
    profile_fail(exporter->profile, &err);
}

enum tool_status export_run(const struct export_options *options)
{
    struct err err;
    struct exporter exporter = {.options = options};
    if (!out_init(&exporter.out, options->profile.output_path, options->format->sink_flags, &err))
        return tool_fail(&err);
    exporter.profile = profile_open(&options->profile, &err);
    if (!exporter.profile) {
        out_abandon(&exporter.out);
        return tool_fail(&err);
    }

    options->format->write(&exporter);
    enum tool_status status = TOOL_DONE;
    if (profile_failed(exporter.profile))
        out_abandon(&exporter.out);
    else if (!out_finish(&exporter.out, &err))
        status = tool_fail(&err);
    return profile_close(exporter.profile) == TOOL_DONE ? status : TOOL_FAILED;
}
