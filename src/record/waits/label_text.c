#include "record/waits/label_text.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>
#include <sys/un.h>

#include "profile/command_line.h"
#include "profile/waits.h"

/* Each program that a build runs brings paths of its own, so the run as a whole needs a bound. */
enum {
    MAX_TEXTS = 100000
};

union address {
    struct sockaddr_storage any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static char *describe_local(const union address *address, size_t size)
{
    const char *path = address->local.sun_path;
    size_t length = size - MIN(size, offsetof(struct sockaddr_un, sun_path));
    if (!length)
        return g_strdup("socket pair");
    length = MIN(length, sizeof address->local.sun_path);
    return *path ? g_strndup(path, length) : g_strdup_printf("@%.*s", (int)length - 1, path + 1);
}

static char *describe_socket(const void *bytes, size_t size)
{
    union address address = {0};
    char host[INET6_ADDRSTRLEN];
    memcpy(&address, bytes, MIN(size, sizeof address));
    if (address.any.ss_family == AF_UNIX)
        return describe_local(&address, size);
    if (address.any.ss_family == AF_INET)
        return g_strdup_printf("%s:%d", inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof host),
                               ntohs(address.v4.sin_port));
    if (address.any.ss_family != AF_INET6)
        return g_strdup("socket");
    /* Java's sockets are all IPv6, whatever the program connects to. */
    const struct in6_addr *v6 = &address.v6.sin6_addr;
    if (IN6_IS_ADDR_V4MAPPED(v6))
        return g_strdup_printf("%s:%d", inet_ntop(AF_INET, &v6->s6_addr32[3], host, sizeof host),
                               ntohs(address.v6.sin6_port));
    return g_strdup_printf("[%s]:%d", inet_ntop(AF_INET6, v6, host, sizeof host),
                           ntohs(address.v6.sin6_port));
}

static char *describe_path(const char *bytes, size_t size)
{
    char *path = g_strndup(bytes, size);
    if (g_str_has_prefix(path, "pipe:"))
        path[strlen("pipe")] = '\0';
    if (g_str_has_suffix(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return path;
}

static char *describe(enum label_type type, const void *bytes, size_t size)
{
    switch (type) {
    case LABEL_PATH:
        return describe_path(bytes, size);
    case LABEL_PEER:
    case LABEL_LOCAL:
        return describe_socket(bytes, size);
    case LABEL_CLIENT: {
        g_autofree char *server = describe_socket(bytes, size);
        return g_strconcat("clients of ", server, NULL);
    }
    case LABEL_LOCK:
        return g_strndup(bytes, size);
    default:
        return g_strdup(WAITS_OTHER_OBJECTS);
    }
}

const char *label_text(enum label_type type, const void *bytes, size_t size)
{
    static unsigned count;
    g_autofree char *plain = describe(type, bytes, size);
    g_autofree char *text = command_line_masked_text(plain);
    if (!g_quark_try_string(text) && ++count > MAX_TEXTS)
        return g_intern_string(WAITS_OTHER_OBJECTS);
    return *text ? g_intern_string(text) : NULL;
}
