// Drives a VM with Firecracker's own Go SDK, as a platform would: it boots it, pauses it, takes a
// snapshot, stops it, and restores it in a second process. It prints a line for each step.
//
// Usage: sdk KERNEL INITRD FOLDER
//
// The SDK starts whatever is called "firecracker" on the PATH. The initrd is that of ../guest.c.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/vsock"
)

const (
	commandPort = 52
	patience    = 4 * time.Minute
)

func check(err error) {
	if err != nil {
		log.Output(2, err.Error())
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// ask has the guest carry out a command, and returns its answer.
func ask(ctx context.Context, path, command string) string {
	conn := must(vsock.DialContext(ctx, path, commandPort, vsock.WithRetryInterval(time.Second),
		vsock.WithDialTimeout(patience), vsock.WithConnectionMsgTimeout(patience),
		vsock.WithAckMsgTimeout(patience)))
	defer conn.Close()
	must(io.WriteString(conn, command+"\n"))
	return strings.TrimSpace(must(bufio.NewReader(conn).ReadString('\n')))
}

func state(ctx context.Context, machine *sdk.Machine) string {
	return *must(machine.DescribeInstanceInfo(ctx)).State
}

func configure(kernel, initrd, folder string) sdk.Config {
	disk := filepath.Join(folder, "disk")
	check(os.WriteFile(disk, make([]byte, 1<<20), 0o600))
	return sdk.Config{
		SocketPath:      filepath.Join(folder, "first.sock"),
		LogPath:         filepath.Join(folder, "log"),
		MetricsFifo:     filepath.Join(folder, "metrics"),
		KernelImagePath: kernel,
		InitrdPath:      initrd,
		KernelArgs:      "console=ttyS0 reboot=k panic=1 quiet",
		MachineCfg:      models.MachineConfiguration{VcpuCount: sdk.Int64(1), MemSizeMib: sdk.Int64(96)},
		Drives:          sdk.NewDrivesBuilder(disk).Build(),
		VsockDevices:    []sdk.VsockDevice{{ID: "v", CID: 3, Path: filepath.Join(folder, "v.sock")}},
	}
}

func main() {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	folder := os.Args[3]
	config := configure(os.Args[1], os.Args[2], folder)
	guest := config.VsockDevices[0].Path
	memory, snapshot := filepath.Join(folder, "memory"), filepath.Join(folder, "snapshot")

	first := must(sdk.NewMachine(ctx, config))
	check(first.Start(ctx))
	fmt.Println("step: booted,", state(ctx, first), ask(ctx, guest, "write /note kept in memory"))
	check(first.PauseVM(ctx))
	check(first.CreateSnapshot(ctx, memory, snapshot))
	fmt.Println("step: saved,", state(ctx, first))
	check(first.ResumeVM(ctx))
	fmt.Println("step: resumed,", state(ctx, first), ask(ctx, guest, "write /note changed afterwards"))
	check(first.StopVMM())
	fmt.Println("step: stopped,", strings.Contains(fmt.Sprint(first.Wait(ctx)), "signal: terminated"))

	config = sdk.Config{SocketPath: filepath.Join(folder, "second.sock"), Drives: config.Drives}
	second := must(sdk.NewMachine(ctx, config, sdk.WithSnapshot(memory, snapshot)))
	check(second.Start(ctx))
	fmt.Println("step: loaded,", state(ctx, second))
	check(second.ResumeVM(ctx))
	fmt.Println("step: restored,", state(ctx, second), ask(ctx, guest, "read /note"))
	ask(ctx, guest, "reboot")
	fmt.Println("step: ended,", second.Wait(ctx))
}
