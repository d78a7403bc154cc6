// Thalweg plans and runs physics-aware machine learning that is described in HCL.
package main

import "os"

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }
