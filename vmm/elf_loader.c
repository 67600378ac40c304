#include "vmm/elf_loader.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"

#define SEGMENTS_MAX 32

static bool read_part(int fd, void *bytes, size_t len, uint64_t offset, struct error *err)
{
	if (io_pread(fd, bytes, len, offset, err))
		return true;
	return err->kind == ERROR_CLOSED &&
	       fail(err,
		    "it is cut short: expected an ELF file of at least %lu bytes, and found %ld",
		    offset + len, lseek(fd, 0, SEEK_END));
}

static bool read_header(int fd, uint16_t machine, Elf64_Ehdr *header, struct error *err)
{
	if (!read_part(fd, header, sizeof(*header), 0, err))
		return false;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return fail(err, "not an ELF file; it must be an uncompressed vmlinux");
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != machine)
		return fail(
			err,
			"it was built for another kind of CPU; expected this host's, in 64 bits");
	if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENTS_MAX)
		return fail(err, "its table of segments is malformed");
	return true;
}

static bool check_is_kernel(const Elf64_Phdr *segments, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_INTERP || segments[i].p_type == PT_TLS)
			return fail(
				err,
				"it is an ordinary program, with a %s segment; expected a vmlinux",
				segments[i].p_type == PT_TLS ? "PT_TLS" : "PT_INTERP");
	return true;
}

bool elf_load(const struct guest_mem *mem, int fd, uint16_t machine, guest_addr_t lowest,
	      struct loaded_elf *loaded, struct error *err)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS_MAX];
	bool has_entry = false;

	if (!read_header(fd, machine, &header, err) ||
	    !read_part(fd, segments, header.e_phnum * sizeof(*segments), header.e_phoff, err) ||
	    !check_is_kernel(segments, header.e_phnum, err))
		return false;

	*loaded = (struct loaded_elf){ .entry = GUEST_ADDR(header.e_entry) };
	for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
		void *place = guest_mem_view(mem, GUEST_ADDR(segment->p_paddr), segment->p_memsz);

		if (segment->p_type != PT_LOAD)
			continue;
		if (!place || segment->p_paddr < lowest.raw || segment->p_filesz > segment->p_memsz)
			return fail(err,
				    "its segment of %lu bytes at %#lx does not fit in the guest's "
				    "memory; expected a vmlinux that does",
				    segment->p_memsz, segment->p_paddr);
		if (!read_part(fd, place, segment->p_filesz, segment->p_offset, err))
			return false;
		has_entry |= header.e_entry - segment->p_paddr < segment->p_filesz;
		loaded->end.raw = MAX(loaded->end.raw, segment->p_paddr + segment->p_memsz);
	}
	return has_entry || fail(err, "its entry point is in none of its segments");
}
