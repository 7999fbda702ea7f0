// Throws through frames with and without destructors. Wherever `probe` is called, the source shows the stack.
static volatile unsigned sink;

#define KEPT extern "C" __attribute__((noinline))

KEPT void probe()
{
    sink = sink + 1;
}

struct guard {
    __attribute__((always_inline)) ~guard()
    {
        probe();
    }
};

KEPT void thrower(unsigned depth)
{
    if (depth)
        thrower(depth - 1);
    else if (sink)
        throw depth;
    sink = sink + 1;
}

KEPT void cleaner()
{
    guard cleanup;
    thrower(4);
}

KEPT void catcher()
{
    try {
        cleaner();
    } catch (unsigned) {
        probe();
    }
    sink = sink + 1;
}

int main()
{
    sink = 1;
    for (unsigned round = 0; round < 20; round++)
        catcher();
    probe();
}
