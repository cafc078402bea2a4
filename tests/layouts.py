"""Writers of simulated data in the layouts of data sets that may not be redistributed."""

import shutil

import numpy as np
import pandas as pd
from media import write_text_file
from PIL import Image
from scipy.io import savemat

UVA_NEMO_HEADER = "The UvA-NEMO layout\n\nsimulated\n\ncolumns\n"


def write_uva_nemo(sheet_path, directory):
    """Write the smile videos of `sheet` and an OpenFace table for each. Return the tables' directory."""
    rows = pd.read_csv(sheet_path, dtype=str).query("expression == 'smile'")
    for video_path in rows["video"]:
        stem = video_path.removeprefix("videos/").removesuffix(".mp4")
        name = stem.replace("posed", "deliberate")
        shutil.copy(sheet_path.parent / video_path, write_text_file(directory / f"videos/{name}.mp4", ""))
        true_codes = pd.read_csv(sheet_path.parent / f"truth/{stem}.csv")
        table = {"frame": true_codes["frame"] + 1, " success": 1} | {
            f" AU{au:02}_c": true_codes[f"AU{au}"] for au in (6, 7, 12)
        }
        write_text_file(directory / f"openface/{name}.csv", pd.DataFrame(table).to_csv(index=False))
    subjects = rows.drop_duplicates("subject")[["subject", "sex", "age"]]
    write_text_file(
        directory / "UvA-NEMO_Smile_Database_Subject_Details.txt",
        UVA_NEMO_HEADER + subjects.to_csv(sep="\t", header=False, index=False),
    )
    lines = []
    for index, (parent, child, relation) in pd.read_csv(
        sheet_path.with_name("kin.csv"), dtype=str
    ).iterrows():
        subject_ids = [parent, child][:: (-1) ** index]  # the real file has both orders
        roles = relation.split("-")[:: (-1) ** (index // 2)]
        lines.append(f"{'-'.join(subject_ids)}\t{','.join(roles)}\n")
    write_text_file(
        directory / "UvA-NEMO_Smile_Database_Kinship_Labels.txt", UVA_NEMO_HEADER + "".join(lines)
    )
    return directory / "openface"


def write_kinfacew(directory, pair_count=20):
    """Write noise images in which kin share only their mean colour, as crops of one photo do."""
    rng = np.random.default_rng(0)
    for prefix, name in {
        "fd": "father-dau",
        "fs": "father-son",
        "md": "mother-dau",
        "ms": "mother-son",
    }.items():
        rows = []
        for index in range(pair_count):
            colour, non_kin_index = rng.integers(30, 200, 3), (index + 5) % pair_count
            for member_number in (1, 2):
                image = np.uint8(colour + rng.integers(0, 50, (64, 64, 3)))
                Image.fromarray(image).save(
                    write_text_file(directory / f"images/{name}/{prefix}_{index:03}_{member_number}.jpg", "")
                )
            for is_kin, child_index in ((1, index), (0, non_kin_index)):
                rows.append(
                    [index % 5 + 1, is_kin, f"{prefix}_{index:03}_1.jpg", f"{prefix}_{child_index:03}_2.jpg"]
                )
        savemat(
            write_text_file(directory / f"meta_data/{prefix}_pairs.mat", ""),
            {"pairs": np.array(rows, object)},
        )
    return directory
