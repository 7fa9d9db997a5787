package plugin

import "runtime"

// A wheel is a pinned version of a Python package.
type wheel struct {
	name        string
	version     string
	sha256AMD64 string
	sha256ARM64 string
}

// sha256 returns the checksum of the wheel's file for this processor.
func (w wheel) sha256() string {
	if runtime.GOARCH == "arm64" {
		return w.sha256ARM64
	}
	return w.sha256AMD64
}

var cpuWheels = []wheel{
	{
		name:        "xla-cpu-pjrt",
		version:     "0.0.1",
		sha256AMD64: "55837b6b7b47daa717f2d9a5a03563ea0ceaa338d06a81a1e2d3f060d960decc",
		sha256ARM64: "8f613be6e891858f40d64f9799319502fff42689661944fc18a6ffd8210b30c9",
	},
}

// The CUDA plugin's wheel declares no dependencies, so the other wheels are the dependencies of
// jax-cuda13-plugin[with-cuda].
var cudaWheels = []wheel{
	{
		name:        "jax-cuda13-pjrt",
		version:     "0.11.2",
		sha256AMD64: "e5ff589d43064913bb74027682d89639c7ea48f9f81c2bae6fc75117e913f93e",
		sha256ARM64: "63b55e50e5c2583a25e196ba06b034b63d2b2d8ad4c2f17935652c8d3ad2dd2d",
	},
	{
		name:        "nvidia-cublas",
		version:     "13.11.0.59",
		sha256AMD64: "f174229685d908a1c98313d1ac6c9acb7e5072d6c8c3830c237deb8ea3789ad8",
		sha256ARM64: "76ab19833fe8b305ca9ff74a83a695c893e1e8bdafa1c23c0520c12d16ba7ef8",
	},
	{
		name:        "nvidia-cuda-cupti",
		version:     "13.5.76",
		sha256AMD64: "443617781b1f25474f1d7f0c48898cddc13a357f7b64f4ee7e003f2d2d8c97ec",
		sha256ARM64: "34c25d0ea3f7a67419fe346d5e0a1b2e003f8038ce005273ec5b77fb2601d14d",
	},
	{
		name:        "nvidia-cuda-nvcc",
		version:     "13.5.37",
		sha256AMD64: "f5c4f7ead5d964fb4af42bbf1e6d3ec3c1e6e9d83b53749f691d387e7fcaa3a7",
		sha256ARM64: "588eda18eb5076ae859fe272844b526459228af22df0b117f54eec3aa82bc9c8",
	},
	{
		name:        "nvidia-cuda-runtime",
		version:     "13.5.76",
		sha256AMD64: "9b23c3a1cfd00e47ab730c5f74c5ae75521feb803bf4e65b7870e8b6bbff5f13",
		sha256ARM64: "d991289d836cc657fa16b7362da7a494a1b56d354f50d422ed42a4d29940ad19",
	},
	{
		name:        "nvidia-cudnn-cu13",
		version:     "9.29.0.40",
		sha256AMD64: "281e8733cf5fa4b43c062d39b4286a053567ac21f786de87a7c1794bd5e92c82",
		sha256ARM64: "3adbba481f59362871f90aa538bb8e38821a2017e4e6853ecfd52e9057d25379",
	},
	{
		name:        "nvidia-cufft",
		version:     "12.5.0.65",
		sha256AMD64: "f56d38bf5c3bd3cb31328384f4070700fd145cce6e62efc3e39f587855cae4bc",
		sha256ARM64: "56c1c59b7c131ae0246c1428b246a036cb5997c72c98dccc8e7af34147196637",
	},
	{
		name:        "nvidia-cusolver",
		version:     "12.4.2.4",
		sha256AMD64: "5b075a1aa41e30440dda18ff16aa7064f75189a91128dba7ce8aeba5f95e8dbf",
		sha256ARM64: "5729d966488903fd521a4b62f5dee38bb93e01ef993ed650b7f6beb37cdd1ce6",
	},
	{
		name:        "nvidia-cusparse",
		version:     "12.9.8.2",
		sha256AMD64: "8317dda0eb5c069c6b1617a7e26ef65f6fff84e92a8303a022827f3dc383dd82",
		sha256ARM64: "603efdc3f837442c2ed80b58f0a9fa0756dab5669287c69c91da74239e5850f0",
	},
	{
		name:        "nvidia-nccl-cu13",
		version:     "2.32.7",
		sha256AMD64: "aeb74cd018c1825f5bd5a7c3420a288c648001368b85ac3c5569aa4e7658d4ca",
		sha256ARM64: "b0635c3c752847f063926726e872d6282ad7c2058ea725e53a482f1088155a28",
	},
	{
		name:        "nvidia-nvjitlink",
		version:     "13.5.79",
		sha256AMD64: "a5921ccc7a3b110952e60bfac6b4886d296f526d51c07beeef7e51113651dcf0",
		sha256ARM64: "65e301e7ebdad11a93179582067b56fda847f6c180471d2078817ecd6c7fbfe9",
	},
	{
		name:        "nvidia-cuda-nvrtc",
		version:     "13.5.79",
		sha256AMD64: "6aa9dc4ff34175ec50027965859672e10adeab03aecf8b1cf67ca37b2764b313",
		sha256ARM64: "f1ce2f4efdd0126986a4f4ad60f105fcc2f28e472b24ba5c34ded3d1d416efdd",
	},
	{
		name:        "nvidia-nvshmem-cu13",
		version:     "3.9.1",
		sha256AMD64: "a311a0e5d0482bef9dd476285e46f79e06a8bf22a7a96e3da969d557f1467aad",
		sha256ARM64: "a08d4a35421253389aeaad254cb7aacb1ff8ab218778e4062e88b35296a4f93d",
	},
	{
		name:        "nvidia-nvvm",
		version:     "13.5.79",
		sha256AMD64: "6344a46b0d656b8a895ccce0e6e8d0d367b323dccaa6d8c3b0018d6d06c7caa9",
		sha256ARM64: "0c4a398bf0b3e91d9c728b5c0ad9cafd038fbf32c31a8a2805645199893fbd5e",
	},
}
