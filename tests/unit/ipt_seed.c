/* ipt_seed NUMBER: writes an input for the Intel PT fuzzer to standard output. */
#include "support/check.h"
#include "support/ipt_model.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    uint8_t number = (uint8_t)strtoul(argv[1], NULL, 10);
    struct model_program program;
    struct model model;
    model_program_init(&program, 0);
    model_init(&model, &program, (struct model_options){number & 1, number & 2, number & 4, number & 8, 200},
               number);
    model_run(&model, TEST_PID, 1000000, 600);
    putchar(number);
    fwrite(model.packets.bytes.at, 1, model.packets.bytes.count, stdout);
    model_deinit(&model);
    model_program_deinit(&program);
    return 0;
}
