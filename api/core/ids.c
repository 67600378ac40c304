#include "api/core/ids.h"

#include <sodium.h>

void id_fill(char *chars, size_t count)
{
	static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";

	for (size_t i = 0; i < count; i++)
		chars[i] = alphabet[randombytes_uniform(sizeof(alphabet) - 1)];
}
