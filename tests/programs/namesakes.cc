// namesakes [reversed]: calls two functions of one name, in either order.
#include <fcntl.h>
#include <unistd.h>

void twin(int) {}
void twin(double) {}

int main(int argc, char **)
{
    int fd = open("trace", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    write(fd, "1", 1);
    argc > 1 ? twin(1) : twin(1.0);
    write(fd, "2", 1);
    argc > 1 ? twin(1.0) : twin(1);
    write(fd, "3", 1);
}
