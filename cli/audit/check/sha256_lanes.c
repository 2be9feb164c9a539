/* SHA-256 (FIPS 180-4) of eight lines at once, one in each lane of a vector.
 *
 * Every reader hashes every line. Libraries hash one message at a time, which is several times slower on
 * short lines. Writers use libmd, so a fault here would show as a broken log.
 */
#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "cli/audit/check/lines.h"

enum {
    LANES = 8,
    BLOCK = 64,
};

typedef uint32_t vector __attribute__((vector_size(LANES * sizeof(uint32_t))));

static const uint32_t constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
static const uint32_t initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

struct hasher {
    _Alignas(sizeof(vector)) vector state[8], words[16];
    struct hashed_line *lines[LANES]; /* NULL for an idle lane. */
    size_t done[LANES];               /* Bytes, with the padding. */
};

#define ROTATE(x, n) ((x) >> (n) | (x) << (32 - (n)))

__attribute__((always_inline)) static inline void compress(struct hasher *hasher)
{
    vector *w = hasher->words, *state = hasher->state;
    vector a = state[0], b = state[1], c = state[2], d = state[3];
    vector e = state[4], f = state[5], g = state[6], h = state[7];

#pragma GCC unroll 16
    for (unsigned i = 0; i < 64; i++) {
        if (i >= 16) {
            const vector x = w[(i + 1) % 16], y = w[(i + 14) % 16];

            w[i % 16] += (ROTATE(x, 7) ^ ROTATE(x, 18) ^ x >> 3) + w[(i + 9) % 16] +
                         (ROTATE(y, 17) ^ ROTATE(y, 19) ^ y >> 10);
        }

        const vector first = h + (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) + (g ^ (e & (f ^ g))) +
                             constants[i] + w[i % 16];
        const vector second = (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) + ((a & b) | (c & (a | b)));

        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

#ifdef __x86_64__
__attribute__((target("avx512vl"))) static void compress_avx512(struct hasher *hasher)
{
    compress(hasher);
}

__attribute__((target("avx2"))) static void compress_avx2(struct hasher *hasher)
{
    compress(hasher);
}
#endif

static void compress_lanes(struct hasher *hasher)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        (__builtin_cpu_supports("avx512vl") ? compress_avx512 : compress_avx2)(hasher);
        return;
    }
#endif
    compress(hasher);
}

static bool is_finished(const struct hashed_line *line, size_t done)
{
    return done >= line->length + 1 + sizeof(uint64_t);
}

static void load_block(struct hasher *hasher, size_t lane)
{
    const struct hashed_line *line = hasher->lines[lane];
    const size_t at = hasher->done[lane];
    uint32_t block[16] = {0};

    hasher->done[lane] += BLOCK;
    if (at + BLOCK <= line->length) {
        memcpy(block, line->text + at, BLOCK);
    } else if (at <= line->length) {
        memcpy(block, line->text + at, line->length - at);
        ((uint8_t *)block)[line->length - at] = 0x80;
    }
    if (is_finished(line, at + BLOCK))
        memcpy(block + 14, &(uint64_t){htobe64((uint64_t)line->length * 8)}, sizeof(uint64_t));
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++)
        hasher->words[i][lane] = be32toh(block[i]);
}

static void write_hash(const struct hasher *hasher, size_t lane, char *into)
{
    for (size_t i = 0; i < 8; i++) {
        const uint32_t word = hasher->state[i][lane];

#pragma GCC unroll 8
        for (int shift = 28; shift >= 0; shift -= 4)
            *into++ = "0123456789abcdef"[word >> shift & 15];
    }
    *into = '\0';
}

void lines_hash(struct hashed_line *lines, size_t count)
{
    struct hasher hasher = {0};

    for (size_t begun = 0, finished = 0; finished < count;) {
        for (size_t lane = 0; lane < LANES; lane++) {
            if (!hasher.lines[lane] && begun < count) {
                hasher.lines[lane] = &lines[begun++];
                hasher.done[lane] = 0;
                for (size_t i = 0; i < 8; i++)
                    hasher.state[i][lane] = initial[i];
            }
            if (hasher.lines[lane])
                load_block(&hasher, lane);
        }
        compress_lanes(&hasher);
        for (size_t lane = 0; lane < LANES; lane++)
            if (hasher.lines[lane] && is_finished(hasher.lines[lane], hasher.done[lane])) {
                write_hash(&hasher, lane, TAKE(hasher.lines[lane])->hash);
                finished++;
            }
    }
}
