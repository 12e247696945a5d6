/* mqttload: one yardstick for this gateway and its peers. Talks to 127.0.0.1 only, stops by itself.
 *
 *   cc -O2 -o mqttload mqttload.c
 *   mqttload MODE -p PORT [-w WS_PATH] [-c CONNS] [-i INFLIGHT] [-t SECONDS] [-s SENSORS] [-u USER -P PASSWORD]
 *
 *   ingest  CONNS devices publish QoS 1, INFLIGHT unacknowledged each; counts PUBACKs.
 *           Topic load/d<N>, payload {"temperature":<x>,"seq":<n>}: two readings a message.
 *           Each device takes turns over SENSORS values of N.
 *   fanout  one publisher, CONNS subscribers, QoS 0, INFLIGHT messages ahead; counts deliveries.
 *   rpc     CONNS WebSocket clients call reportReading(sensorId, value); counts successes.
 *
 * Without -w it speaks MQTT 3.1.1 over plain TCP. Prints one JSON line. After the timed part, ingest and
 * rpc wait for their last answers, so `acknowledged`, by device, covers all that was sent.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { INGEST, FANOUT, RPC, BUF = 1 << 16, RING = 1024, SAMPLES = 1 << 22 };
typedef struct {
    int fd, id, raw_len, in_len, out_len, ready;
    long sent, done;
    double sent_at[RING];
    uint8_t raw[BUF], in[2 * BUF], out[2 * BUF];
} Conn;

static int mode, port, conns = 100, inflight = 1, seconds = 5, sensors = 1, samples;
static const char *path, *user, *password;
static long completed, failed;
static float latency[SAMPLES];

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}
static void die(const char *why) {
    printf("{\"error\":\"%s\",\"completed\":%ld}\n", why, completed);
    exit(1);
}
static void flush(Conn *c) {
    for (int at = 0, n; at < c->out_len; at += n)
        if ((n = write(c->fd, c->out + at, c->out_len - at)) <= 0) die("write failed");
    c->out_len = 0;
}
/* One message, in a WebSocket frame of its own where -w is given, as real clients send it. */
static void queue(Conn *c, const uint8_t *data, int n, int opcode) {
    static const uint8_t mask[4] = {0x37, 0xfa, 0x21, 0x3d};
    if (c->out_len > BUF) flush(c);
    uint8_t *o = c->out + c->out_len;
    if (path) {
        *o++ = 0x80 | opcode;
        if (n < 126) *o++ = 0x80 | n;
        else *o++ = 0x80 | 126, *o++ = n >> 8, *o++ = n;
        o = mempcpy(o, mask, 4);
    }
    for (int i = 0; i < n; i++) *o++ = data[i] ^ (path ? mask[i & 3] : 0);
    c->out_len = o - c->out;
}
static uint8_t *put_string(uint8_t *o, const char *s) {
    int n = strlen(s);
    *o++ = n >> 8, *o++ = n;
    return mempcpy(o, s, n);
}
static void packet(Conn *c, int type, const uint8_t *body, int n) {
    uint8_t p[2048], *o = p;
    *o++ = type;
    if (n < 128) *o++ = n;
    else *o++ = 0x80 | (n & 127), *o++ = n >> 7;
    queue(c, p, (uint8_t *)mempcpy(o, body, n) - p, 2);
}
static void send_next(Conn *c) {
    char text[200], topic[32];
    uint8_t body[300], *o;
    long seq = c->sent++;
    double value = 20 + (seq * 7 + c->id) % 500 / 100.0;
    c->sent_at[seq % RING] = now();
    if (mode == RPC) {
        int n = sprintf(text, "{\"type\":\"rpc\",\"id\":\"%ld\",\"method\":\"reportReading\","
                              "\"args\":[\"d%d\",%.2f]}", seq, c->id, value);
        queue(c, (uint8_t *)text, n, 1);
        return;
    }
    sprintf(topic, mode == FANOUT ? "load/fan" : "load/d%d", c->id + conns * (int)(seq % sensors));
    o = put_string(body, topic);
    if (mode == INGEST) *o++ = (seq % 65535 + 1) >> 8, *o++ = seq % 65535 + 1;
    o += sprintf((char *)o, "{\"temperature\":%.2f,\"seq\":%ld}", value, seq);
    packet(c, mode == INGEST ? 0x32 : 0x30, body, o - body);
}
static void complete(Conn *c, Conn *sender) {
    if (samples < SAMPLES) latency[samples++] = now() - sender->sent_at[c->done % RING];
    c->done++, completed++;
}
static void unwrap(Conn *c) {
    int at = 0;
    while (c->raw_len - at >= 2) {
        uint8_t *f = c->raw + at;
        int n = f[1] & 127, head = n == 126 ? 4 : 2, opcode = f[0] & 15;
        if (n == 127) die("frame over 64 KiB");
        if (c->raw_len - at < head) break;
        if (n == 126) n = f[2] << 8 | f[3];
        if (head + n > BUF) die("frame over 64 KiB");
        if (c->raw_len - at < head + n) break;
        if (opcode == 8) die("closed by the server");
        if (opcode == 9) queue(c, f + head, n, 10);
        if (opcode == 1 && mode != RPC) die("text frame on an MQTT connection");
        if (opcode == 1 && memmem(f + head, n, "\"rpc\"", 5)) {
            if (memmem(f + head, n, "\"error\"", 7)) failed++, c->done++;
            else complete(c, c);
        }
        if (opcode == 2 || opcode == 0) memcpy(c->in + c->in_len, f + head, n), c->in_len += n;
        at += head + n;
    }
    memmove(c->raw, c->raw + at, c->raw_len -= at);
}
static void receive(Conn *c, Conn *publisher) {
    int n = path ? read(c->fd, c->raw + c->raw_len, BUF - c->raw_len) : read(c->fd, c->in + c->in_len, BUF);
    if (n <= 0) die("connection lost or silent");
    if (path) c->raw_len += n, unwrap(c);
    else c->in_len += n;
    int at = 0;
    while (c->in_len - at >= 2) {
        uint8_t *p = c->in + at;
        int head = p[1] & 128 ? 3 : 2;
        if (c->in_len - at < head) break;
        int len = head == 3 ? (p[1] & 127) | p[2] << 7 : p[1];
        if (c->in_len - at < head + len) break;
        switch (p[0] >> 4) {
        case 2: if (p[3]) die("CONNECT refused"); c->ready++; break;
        case 9: if (p[4] & 128) die("SUBSCRIBE refused"); c->ready++; break;
        case 4: complete(c, c); break;
        case 3: if (publisher) complete(c, publisher); break;
        }
        at += head + len;
    }
    memmove(c->in, c->in + at, c->in_len -= at);
}
static void dial(Conn *c, int id, int subscribe) {
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {20, 0};
    char text[1024];
    uint8_t body[1024], *o;
    c->id = id, c->fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(c->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(c->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(c->fd, (void *)&to, sizeof to)) die("cannot connect");
    if (path) {
        c->out_len = sprintf((char *)c->out,
            "GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Key: bXF0dGxvYWQtbm9uY2UxNg==\r\nSec-WebSocket-Version: 13\r\n%s\r\n",
            path, port, mode == RPC ? "" : "Sec-WebSocket-Protocol: mqtt\r\n");
        flush(c);
        for (int n = 0; n < 4 || memcmp(text + n - 4, "\r\n\r\n", 4); n++)
            if (n == sizeof text || read(c->fd, text + n, 1) != 1) die("no WebSocket upgrade");
        if (memcmp(text + 9, "101", 3)) die("WebSocket upgrade refused");
    }
    if (mode == RPC) return;
    o = put_string(body, "MQTT");
    *o++ = 4, *o++ = 2 | (user ? 128 : 0) | (password ? 64 : 0), *o++ = 2, *o++ = 88;
    sprintf(text, "load-%d-%d", getpid(), id);
    o = put_string(o, text);
    if (user) o = put_string(o, user);
    if (password) o = put_string(o, password);
    packet(c, 0x10, body, o - body), flush(c);
    while (c->ready < 1) receive(c, NULL);
    if (!subscribe) return;
    body[0] = 0, body[1] = 1, o = put_string(body + 2, "load/fan"), *o++ = 0;
    packet(c, 0x82, body, o - body), flush(c);
    while (c->ready < 2) receive(c, NULL);
}
static int ascending(const void *a, const void *b) { return (*(float *)a > *(float *)b) - (*(float *)a < *(float *)b); }

int main(int argc, char **argv) {
    const char *modes[] = {"ingest", "fanout", "rpc"};
    while (mode < 3 && (argc < 2 || strcmp(argv[1], modes[mode]))) mode++;
    if (mode == 3) die("usage: see the top of mqttload.c");
    for (int flag; (flag = getopt(argc - 1, argv + 1, "p:w:c:i:t:s:u:P:")) != -1;) switch (flag) {
        case 'p': port = atoi(optarg); break;
        case 'w': path = optarg; break;
        case 'c': conns = atoi(optarg); break;
        case 'i': inflight = atoi(optarg); break;
        case 't': seconds = atoi(optarg); break;
        case 's': sensors = atoi(optarg); break;
        case 'u': user = optarg; break;
        case 'P': password = optarg; break;
        default: die("usage: see the top of mqttload.c");
    }
    if (inflight > RING || (mode == RPC && !path)) die("-i is at most 1024; rpc needs -w");
    signal(SIGPIPE, SIG_IGN);
    Conn *all = calloc(conns + 1, sizeof(Conn)), *publisher = mode == FANOUT ? all + conns : NULL;
    if (!all) die("out of memory");
    int poller = epoll_create1(0);
    for (int i = 0; i < conns; i++) {
        dial(all + i, i, mode == FANOUT);
        epoll_ctl(poller, EPOLL_CTL_ADD, all[i].fd, &(struct epoll_event){EPOLLIN, {.ptr = all + i}});
    }
    if (publisher) dial(publisher, conns, 0);
    else for (int i = 0; i < conns; i++) {
        while (all[i].sent < inflight) send_next(all + i);
        flush(all + i);
    }
    double start = now();
    while (now() - start < seconds) {
        struct epoll_event events[256];
        if (publisher) {
            while (publisher->sent - completed / conns < inflight) send_next(publisher);
            flush(publisher);
        }
        for (int n = epoll_wait(poller, events, 256, 100); n-- > 0;) {
            Conn *c = events[n].data.ptr;
            receive(c, publisher);
            while (!publisher && c->sent - c->done < inflight) send_next(c);
            flush(c);
        }
    }
    double per_second = completed / (now() - start);
    for (int i = 0; i < conns && !publisher; i++)
        while (all[i].done < all[i].sent) receive(all + i, NULL);
    qsort(latency, samples, sizeof(float), ascending);
    printf("{\"mode\":\"%s\",\"conns\":%d,\"inflight\":%d,\"completed\":%ld,\"failed\":%ld,\"per_s\":%.0f,"
           "\"p50_ms\":%.3f,\"p99_ms\":%.3f,\"acknowledged\":[", modes[mode], conns, inflight, completed, failed,
           per_second, latency[samples / 2] * 1e3, latency[(int)(samples * .99)] * 1e3);
    for (int i = 0; i < conns; i++) printf(i ? ",%ld" : "%ld", all[i].done);
    puts("]}");
    return 0;
}
