/* The kernel's %p extensions that show memory (Documentation/core-api/printk-formats.rst). */
#include "tracepoint_format.h"

#include <arpa/inet.h>

enum {
    IPV6_SIZE = 16,
    MAC_SIZE = 6,
};

void append_hex_bytes(struct bytes *into, const uint8_t *bytes, size_t size, const char *separator)
{
    for (size_t i = 0; i < size; i++) {
        append_text(into, i ? separator : "");
        hex_append(into, bytes[i], 2, '0');
    }
}

bool pointee_is_known(const char *letters)
{
    static const char *const known[] = {"I4",   "I6", "I6c", "IS", "ISc", "ISp",
                                        "ISpc", "M",  "m",   "U",  "Ub",  "h"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(letters, known[i]))
            return true;
    return false;
}

static void print_address(bool is_ipv6, bool compressed, const uint8_t *bytes, struct bytes *into)
{
    char text[INET6_ADDRSTRLEN];
    if (is_ipv6 && !compressed) {
        for (size_t i = 0; i < IPV6_SIZE; i += 2) {
            append_text(into, i ? ":" : "");
            append_hex_bytes(into, bytes + i, 2, "");
        }
    } else if (inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, bytes, text, sizeof text)) {
        append_text(into, text);
    }
}

static void print_socket(const char *letters, const uint8_t *socket, struct bytes *into)
{
    uint16_t family = load_u16(socket);
    if (family != AF_INET && family != AF_INET6) {
        append_text(into, family == AF_UNSPEC ? "(none)" : "(einval)");
        return;
    }
    bool is_ipv6 = family == AF_INET6, has_port = strchr(letters, 'p');
    append_text(into, is_ipv6 && has_port ? "[" : "");
    print_address(is_ipv6, strchr(letters, 'c'),
                  socket + (is_ipv6 ? offsetof(struct sockaddr_in6, sin6_addr)
                                    : offsetof(struct sockaddr_in, sin_addr)),
                  into);
    if (has_port)
        append_decimal(into, is_ipv6 ? "]:" : ":",
                       ntohs(load_u16(socket + offsetof(struct sockaddr_in, sin_port))));
}

static void print_uuid(const uint8_t *uuid, struct bytes *into)
{
    static const uint8_t groups[] = {4, 2, 2, 2, 6};
    for (size_t i = 0; i < COUNT_OF(groups); uuid += groups[i++]) {
        append_text(into, i ? "-" : "");
        append_hex_bytes(into, uuid, groups[i], "");
    }
}

void pointee_print(const char *letters, const uint8_t *bytes, size_t size, struct bytes *into)
{
    uint8_t padded[sizeof(struct sockaddr_in6)] = {0};
    memcpy(padded, bytes, MIN(size, sizeof padded));
    if (*letters == 'h')
        append_hex_bytes(into, bytes, size, " ");
    else if (*letters == 'U')
        print_uuid(padded, into);
    else if (*letters != 'I')
        append_hex_bytes(into, padded, MAC_SIZE, *letters == 'M' ? ":" : "");
    else if (letters[1] == 'S')
        print_socket(letters, padded, into);
    else
        print_address(letters[1] == '6', strchr(letters, 'c'), padded, into);
}
