#include "vmm/x86/kernel.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "common/vmm_description.h"
#include "vmm/elf_loader.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/long_mode.h"

#define BOOT_FLAG 0xaa55
#define HEADER_MAGIC 0x53726448 /* "HdrS" */
#define PROTOCOL_WITH_SETUP_DATA 0x209
#define PROTOCOL_WITH_64_BIT_ENTRY 0x20c /* Linux 3.8 */
#define ENTRY_OFFSET 0x200
#define SECTOR 512
#define PARAGRAPH 16
#define SETUP_SECTORS_DEFAULT 4

#define EXPECTED "expected an uncompressed ELF vmlinux or a bzImage, for x86-64"

static bool load_elf(const struct guest_mem *mem, int fd, struct loaded_kernel *kernel,
		     struct error *err)
{
	struct loaded_elf elf;

	if (!elf_load(mem, fd, EM_X86_64, GUEST_ADDR(HIGH_RAM_START), &elf, err))
		return false;
	*kernel = (struct loaded_kernel){
		.entry = elf.entry,
		.end = elf.end,
		.header = { .boot_flag = BOOT_FLAG,
			    .header = HEADER_MAGIC,
			    .version = PROTOCOL_WITH_SETUP_DATA,
			    .initrd_addr_max = DEVICE_HOLE_START - 1,
			    .cmdline_size = VMM_COMMAND_LINE_BYTES - 1 },
	};
	return true;
}

/* The real-mode code is skipped. The rest goes where it will unpack itself. */
static bool load_bzimage(const struct guest_mem *mem, int fd, uint64_t file_len,
			 const struct setup_header *header, struct loaded_kernel *kernel,
			 struct error *err)
{
	uint64_t offset = (1 + (uint64_t)(header->setup_sects ?: SETUP_SECTORS_DEFAULT)) * SECTOR;
	uint64_t len = (uint64_t)header->syssize * PARAGRAPH; /* rounded up */
	uint64_t start = header->pref_address, room = MAX(header->init_size, len);
	void *place = guest_mem_view(mem, GUEST_ADDR(start), room);

	if (offset + len >= file_len + PARAGRAPH)
		return fail(err, "it is cut short: expected a bzImage of %lu bytes, and found %lu",
			    offset + len, file_len);
	if (header->version < PROTOCOL_WITH_64_BIT_ENTRY || !(header->xloadflags & XLF_KERNEL_64))
		return fail(err,
			    "it is a bzImage with no 64-bit entry point; expected Linux 3.8 or "
			    "later, for x86-64");
	if (len <= ENTRY_OFFSET || start < HIGH_RAM_START || start >= LONG_MODE_MAPPED)
		return fail(err, "its bzImage header is malformed");
	if (!place || start + room > LONG_MODE_MAPPED)
		return fail(err,
			    "it does not fit in the guest's memory: it needs %lu MiB to unpack",
			    ALIGN_UP(start + room, MiB(1)) / MiB(1));
	*kernel = (struct loaded_kernel){ GUEST_ADDR(start + ENTRY_OFFSET),
					  GUEST_ADDR(start + room), *header };
	return io_pread(fd, place, MIN(len, file_len - offset), offset, err);
}

bool kernel_load(const struct guest_mem *mem, int fd, struct loaded_kernel *kernel,
		 struct error *err)
{
	struct boot_params start = { 0 }; /* a bzImage's header is where it is in these */
	off_t file_len = lseek(fd, 0, SEEK_END);

	if (file_len < 0)
		return fail_errno(err, EXPECTED);
	if (!io_pread(fd, &start, MIN(sizeof(start), (size_t)file_len), 0, err))
		return fail_context(err, EXPECTED);
	if (memcmp(&start, ELFMAG, SELFMAG) == 0)
		return load_elf(mem, fd, kernel, err);
	if (start.hdr.boot_flag == BOOT_FLAG && start.hdr.header == HEADER_MAGIC)
		return load_bzimage(mem, fd, (uint64_t)file_len, &start.hdr, kernel, err);
	return fail(err, EXPECTED ", and its %ld bytes are neither", file_len);
}
